"""`python -m featurestore`."""

from featurestore.commands.app import program

program()
