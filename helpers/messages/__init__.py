"""The method on real messages (notebooks 10 to 13). The core of `helpers` never imports this."""
