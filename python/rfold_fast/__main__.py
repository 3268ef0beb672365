from rfold_fast.cli import main

main()
