"""Any function of the user's, over any grid."""
