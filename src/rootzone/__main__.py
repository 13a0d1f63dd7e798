from rootzone.cli import main

main()
