"""Browser tabs as sources.

listeners        opens the ports; `listener_config` says which adapters each accepts
connection       one socket: `upgrade` handles its HTTP request, and `frames` its framing
manager          attaches each socket to a new or a known `tab`
adapters         one for each wire protocol that a page may use
page_script      joins the modules in page/ into the script that a page loads
"""
