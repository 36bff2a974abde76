"""Drafted models against lme4, glmmTMB and mgcv."""
