"""`python -m featurestore`."""

from featurestore.commands.app import main

main()
