from carelens_cli.main import main

main()
