"""Uses a package with compiled extensions. scripts/demo runs it with old libraries in the way."""

import fastops

print(f"sum_of_squares(1000) = {fastops.sum_of_squares(1000):.0f}, by {fastops.BACK_END}")
