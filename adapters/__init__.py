"""What a trainer needs to reach `taskmill serve`. It imports only the standard library."""
