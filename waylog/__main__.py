from waylog.cli import main

main()
