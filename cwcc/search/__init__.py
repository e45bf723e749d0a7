"""The search behind `cwcc find-window`. `onsets`, `rule`, `edges` and `confirmation` train nothing."""
