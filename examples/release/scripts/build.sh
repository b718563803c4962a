# usage: build.sh PLATFORM VERSION
set -eu
mkdir -p "dist/$1"
awk -v platform="$1" -v version="$2" '{ gsub(/@PLATFORM@/, platform); gsub(/@VERSION@/, version); print }' \
  src/hello.sh > "dist/$1/hello"
