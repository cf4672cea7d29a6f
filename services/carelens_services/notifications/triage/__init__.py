"""What people do about alerts, and who is told. Above the streams, which it teaches."""
