#!/bin/bash
echo $1 | tr 'A-Y' 'a-y' | sed 's/[^a-z]/-/g; s/^-//'
