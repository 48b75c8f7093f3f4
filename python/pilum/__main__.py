from pilum.cli import main

main()
