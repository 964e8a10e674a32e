project = "A gallery"
extensions = ["sphinx_gallery.gen_gallery", "sphinx_gradviz"]
numfig = True
