# The Python package as its users get it: a wheel, installed in a fresh environment outside the checkout.
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
tests=$PWD/python/tests
python3 -m venv "$out/env"
pip=("$out/env/bin/pip" --quiet --disable-pip-version-check)

echo "python: pip builds the wheel"
MATURIN_PEP517_ARGS="--profile dev --locked" "${pip[@]}" wheel --wheel-dir "$out" ./python
"${pip[@]}" install --no-compile "$out"/wavequeue-*-abi3-*.whl numpy==2.3.5 pytest==9.2.0 mypy==2.5.0
cd "$out"

echo "python: the stubs match the native module"
env/bin/python -m mypy.stubtest wavequeue._native

echo "python: the tests"
timeout 300 env/bin/python -m pytest --quiet -p no:cacheprovider "$tests"
