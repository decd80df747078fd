name: few
