"""What there is to say about a run: verdict, key figures and chart descriptions."""
