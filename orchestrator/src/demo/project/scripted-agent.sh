# A scripted stand-in for a coding agent: no model, and the same edits every time.

replace() { sed "s/$2/$3/" "$1" > "$TMPDIR/edited" && cat "$TMPDIR/edited" > "$1"; }
say() {
    echo "scripted agent: $1"
    printf '{"summary": "%s (scripted)", "cost_usd": 0}' "$1" > "$COVEY_SWARM_METADATA_PATH"
}
add_receipt() {
    printf '# receipt PRICE QUANTITY\nreceipt() {\n    echo "Due: $(%s "$(total "$1" "$2")")"\n}\n' "$1" > receipt.sh
    printf '. ./receipt.sh\nexpect "$(receipt 250 4)" "Due: \\$10.00"\n' > tests/receipt.sh
}

case $COVEY_SWARM_WAVE.$COVEY_SWARM_INDEX in
1.1) say "Multiply price by quantity"; replace shop.sh '$1 + $2' '$1 * $2' ;;
1.2) say "Multiply quantity by price"; replace shop.sh '$1 + $2' '$2 * $1' ;;
1.3) say "Subtract, in case that helps"; replace shop.sh '$1 + $2' '$1 - $2' ;;
2.1) say "Rename money to format_price"; replace shop.sh money format_price ;;
2.2) say "Add a receipt that calls money"; add_receipt money ;;
2.3) say "Add a README"; echo 'Run `sh check.sh` to test the shop.' > README.md ;;
3.1)
    if grep -q broke_integration "$COVEY_SWARM_HISTORY_PATH"; then
        say "Add the receipt again, with the new name"
        add_receipt format_price
    fi
    ;;
*) say "Nothing left to do" ;;
esac
# Long enough to be seen at work.
sleep 0.7
