"""`python -m recipe_embed` is the `recipe-embed` command."""

import sys

from recipe_embed.cli import main

sys.exit(main())
