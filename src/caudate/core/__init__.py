"""What every layer shares: compiling, random streams, dual numbers, threads, errors and files."""
