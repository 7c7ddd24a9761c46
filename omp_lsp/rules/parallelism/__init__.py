"""The rules that ask of a kernel: does it use the GPU?"""
