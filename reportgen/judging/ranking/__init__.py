"""Says which cloud, build or other contender is fastest. docs/method.md gives the rules.

`contenders` says whose each result is, and `matching` which results are the same test.
`standings.standings_of` runs those steps, and works out the scores and each test's winner.
"""
