from isolation import isolate

isolate()
