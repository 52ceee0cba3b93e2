from hearsim.cli import main

main()
