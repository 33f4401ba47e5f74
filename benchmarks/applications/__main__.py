from benchmarks.applications import main

main()
