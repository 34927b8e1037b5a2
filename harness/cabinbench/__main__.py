from cabinbench.cli import main

main()
