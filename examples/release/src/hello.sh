if [ "${1-}" = --version ]; then echo "@VERSION@"; else echo "Hello from @PLATFORM@!"; fi
