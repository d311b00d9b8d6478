# A tiny library for a shop. Amounts are in cents.

# total PRICE QUANTITY
total() {
    echo $(($1 + $2))
}

# money CENTS
money() {
    printf '$%d.%02d\n' $(($1 / 100)) $(($1 % 100))
}
