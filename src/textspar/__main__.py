from textspar.cli import main

main()
