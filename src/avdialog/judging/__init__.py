"""Assessors, which apply a judge, ASR or another model to replies, and human ratings."""
