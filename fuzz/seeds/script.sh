cd web && A=${B:-"c d"} env -u X timeout 9 ./gen.sh --in=a "$(cat <<END | sh -ec 'python -m a.b'
`date` $((1 + 2))
END
)" 2>&1
case $A in a|b) f() { . ~/env.sh; };; *) [[ -f x && y ]] || uv run t.py *.txt < <(ls);; esac
