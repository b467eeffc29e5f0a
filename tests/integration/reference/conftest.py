from tests.support.reference_fixtures import create_library, library

__all__ = ["create_library", "library"]
