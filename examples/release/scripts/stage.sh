# usage: stage.sh PLATFORM...
set -eu
rm -rf staging
mkdir staging
for platform; do cp "dist/$platform/hello" "staging/hello-$platform"; done
