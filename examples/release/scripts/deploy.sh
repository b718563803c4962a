# usage: deploy.sh CHANNEL VERSION
set -eu
mkdir -p "published/$1"
if [ -e "published/$1/$2" ]; then
  echo "$2 is already published" >&2
  exit 1
fi
cp -R staging "published/$1/$2"
echo "published $2 to $1"
