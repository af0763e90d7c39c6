#!/usr/bin/env python3
from labeler.cli import main

if __name__ == "__main__":
    main()
