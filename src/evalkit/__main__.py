from evalkit._cli import main

main()
