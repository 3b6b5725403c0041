from turboroom.cli import main

main()
