"""From paths to a run: walk, unpack, decode, dispatch to the parsers and account for every file."""
