# Winner-takes-all, one row at a time.
name: wta
