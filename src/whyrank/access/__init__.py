"""An index as it is shown to others, under a policy that they cannot widen."""
