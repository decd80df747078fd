# Textbook neural gas, one row at a time.
name: online
