class Window: ...


read_window = None
