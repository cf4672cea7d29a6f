"""Messages that wait to be sent. Any domain may add one; `delivery` sends them."""
