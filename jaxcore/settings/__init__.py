"""Every setting, declared once. A flag, a keyword and the help of both are made from that declaration."""
