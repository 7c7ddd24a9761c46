"""The rules that ask of a kernel: is it right?"""
