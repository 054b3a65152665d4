from towtank.cli import main

main()
