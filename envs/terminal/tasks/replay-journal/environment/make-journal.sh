record() { echo "$(printf %s "$1" | md5sum | cut -c1-4) $1"; }
mkdir journal
{ record 't1 set colour deep blue'; record 't2 set size 3'; record 't1 commit'; } | gzip -n >journal/1.log.gz
{ record 't2 commit'; record 't3 del colour'; echo '0000 t3 set size 9'; record 't3 commit'; } >journal/2.log
{ record 't4 set size 4'; record 't4 commit'; record 't5 set shape round'; } >journal/10.log
