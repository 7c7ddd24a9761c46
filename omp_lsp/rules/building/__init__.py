"""The rules that ask of a kernel: does it build?"""
