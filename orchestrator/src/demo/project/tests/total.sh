expect "$(total 250 4)" 1000
