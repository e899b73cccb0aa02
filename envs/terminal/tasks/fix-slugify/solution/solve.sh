#!/bin/bash
cat >/app/slugify.sh <<'SCRIPT'
#!/bin/bash
printf '%s\n' "$1" | tr 'A-Z' 'a-z' | sed -E 's/[^a-z0-9]+/-/g; s/^-//; s/-$//'
SCRIPT
/app/run-tests.sh
