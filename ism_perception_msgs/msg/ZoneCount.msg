# A number of vehicles for one line or area.

string name     # As in the zones file.
uint32 count    # Vehicles.
