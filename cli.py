"""Runs featurestore from a checkout: python cli.py --help"""

from featurestore.commands.app import main

if __name__ == "__main__":
    main()
