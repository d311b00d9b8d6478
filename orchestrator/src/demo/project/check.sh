expect() {
    [ "$1" = "$2" ] || { echo "FAIL $test: expected '$2', got '$1'"; exit 1; }
}

. ./shop.sh
for test in tests/*.sh; do
    . "./$test"
    echo "ok   $test"
done
