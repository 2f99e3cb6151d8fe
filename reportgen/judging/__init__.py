"""Sets measurements against other runs, their peers and pass marks. docs/method.md defines the words.

series/     turns tables into curves, and says which results of different runs belong together
changes/    has what the next two share: the chance of noise, and the wording of a change
nights/     judges a night against the nights before it
comparing/  judges one side against another
fleets/     judges one run by itself: its nodes against each other, and against pass marks
ranking/    ranks the contenders of `--by`
sections/   turns findings into the pages and the verdict of a report
"""
