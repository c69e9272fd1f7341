add_dependencies(docs_test demo)
