import sys

from helpers.messages.cli import main

sys.exit(main())
